plain_stats_sources = files(
  'model/diagnosis.c',
  'model/figures.c',
  'math/histogram.c',
  'model/labels.c',
  'math/number_seq.c',
  'math/outcomes.c',
  'math/phases.c',
  'format/prometheus.c',
  'format/text.c',
  'format/text_times.c',
)
stats_sources = plain_stats_sources
stats_includes = include_directories('.')
stats_dependencies = [cc.find_library('m')]
stats_args = []

jansson = dependency('jansson', version: '>=2.11', required: get_option('json'), include_type: 'system')
if jansson.found()
  stats_sources += files('format/json.c')
  stats_dependencies += jansson
  stats_args += '-DTALLY_HAVE_JSON'
endif

protobuf_c = dependency('libprotobuf-c', required: get_option('pprof'), include_type: 'system')
protoc_c = find_program('protoc-c', required: get_option('pprof'), native: true)
have_pprof = protobuf_c.found() and protoc_c.found()
if have_pprof
  stats_sources += files('format/pprof.c', 'model/segments.c')
  stats_sources += custom_target(
    'profile',
    input: 'format/profile.proto',
    output: ['profile.pb-c.c', 'profile.pb-c.h'],
    command: [protoc_c, '--proto_path=@CURRENT_SOURCE_DIR@/format', '--c_out=@OUTDIR@', '@INPUT@'],
  )
  stats_dependencies += protobuf_c
  stats_args += '-DTALLY_HAVE_PPROF'
endif

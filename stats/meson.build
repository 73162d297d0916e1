plain_stats_sources = files(
  'diagnosis.c',
  'figures.c',
  'histogram.c',
  'labels.c',
  'number_seq.c',
  'outcomes.c',
  'phases.c',
  'prometheus.c',
  'report.c',
  'report_file.c',
  'text.c',
  'text_times.c',
)
stats_sources = plain_stats_sources
stats_includes = include_directories('.')
stats_dependencies = [cc.find_library('m')]
stats_args = []

jansson = dependency('jansson', version: '>=2.11', required: get_option('json'), include_type: 'system')
if jansson.found()
  stats_sources += files('json.c')
  stats_dependencies += jansson
  stats_args += '-DTALLY_HAVE_JSON'
endif

protobuf_c = dependency('libprotobuf-c', required: get_option('pprof'), include_type: 'system')
protoc_c = find_program('protoc-c', required: get_option('pprof'), native: true)
have_pprof = protobuf_c.found() and protoc_c.found()
if have_pprof
  stats_sources += files('pprof.c', 'segments.c')
  stats_sources += custom_target(
    'profile',
    input: 'profile.proto',
    output: ['profile.pb-c.c', 'profile.pb-c.h'],
    command: [protoc_c, '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
  )
  stats_dependencies += protobuf_c
  stats_args += '-DTALLY_HAVE_PPROF'
endif

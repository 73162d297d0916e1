# Three layers, lowest first. None knows of lib/, or of any table but by its snapshot.
plain_stats_sources = files(
  'math/histogram.c',
  'math/number_seq.c',
  'model/diagnosis.c',
  'model/figures.c',
  'model/labels.c',
  'model/sums.c',
  'format/formats.c',
  'format/prometheus.c',
  'format/source.c',
  'format/text.c',
  'format/text_summary.c',
  'format/text_table.c',
  'format/text_words.c',
)
stats_sources = plain_stats_sources
stats_includes = include_directories('.')
stats_dependencies = [cc.find_library('m')]
stats_args = []
configure_file(output: 'tally_version.h', configuration: {'TALLY_VERSION': '"@0@"'.format(meson.project_version())})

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
  stats_sources += files('format/pprof.c')
  stats_sources += custom_target(
    'profile',
    input: 'format/profile.proto',
    output: ['profile.pb-c.c', 'profile.pb-c.h'],
    command: [protoc_c, '--proto_path=@CURRENT_SOURCE_DIR@/format', '--c_out=@OUTDIR@', '@INPUT@'],
  )
  stats_dependencies += protobuf_c
  stats_args += '-DTALLY_HAVE_PPROF'
endif

libstats = static_library(
  'tally_stats',
  stats_sources,
  c_args: stats_args + system_args,
  include_directories: [public_includes, stats_includes],
  dependencies: stats_dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

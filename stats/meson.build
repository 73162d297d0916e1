stats_sources = files(
  'number_seq.c',
  'text.c',
)
stats_includes = include_directories('.')
stats_dependencies = [cc.find_library('m')]
stats_args = []

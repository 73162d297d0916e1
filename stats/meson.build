stats_sources = files(
  'diagnosis.c',
  'figures.c',
  'histogram.c',
  'number_seq.c',
  'outcomes.c',
  'phases.c',
  'text.c',
)
stats_includes = include_directories('.')
stats_dependencies = [cc.find_library('m')]
stats_args = []

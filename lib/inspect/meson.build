lib_sources += files(
  'process_snapshot.c',
  'registry.c',
  'sampler.c',
  'snapshot.c',
  'statistics.c',
)

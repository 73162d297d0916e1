lib_sources += files(
  'freed.c',
  'process_snapshot.c',
  'registry.c',
  'sampler.c',
  'snapshot.c',
  'statistics.c',
)

lib_sources += files(
  'beacon.c',
  'freed.c',
  'process_snapshot.c',
  'registry.c',
  'sampler.c',
  'snapshot.c',
  'statistics.c',
)

lib_sources += files(
  'beacon.c',
  'freed.c',
  'observer.c',
  'process_snapshot.c',
  'registry.c',
  'roster.c',
  'sampler.c',
  'snapshot.c',
  'statistics.c',
)

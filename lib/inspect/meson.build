lib_sources += files(
  'registry.c',
  'sampler.c',
  'snapshot.c',
  'statistics.c',
)

lib_sources += files(
  'bulk.c',
  'chain_lock.c',
  'dispose.c',
  'lookup.c',
  'prefetch.c',
  'walk.c',
  'write.c',
)

lib_sources += files(
  'bulk.c',
  'chain_lock.c',
  'dispose.c',
  'head_write.c',
  'lookup.c',
  'prefetch.c',
  'walk.c',
  'write_calls.c',
)

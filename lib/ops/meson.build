lib_sources += files(
  'bulk.c',
  'dispose.c',
  'keys.c',
  'lookup.c',
  'prefetch.c',
  'removal.c',
  'search.c',
  'sweep.c',
  'waiting.c',
  'walk.c',
  'watch.c',
  'write.c',
)

lib_sources += files(
  'clear.c',
  'dispose.c',
  'iterator.c',
  'keys.c',
  'lookup.c',
  'removal.c',
  'search.c',
  'sweep.c',
  'waiting.c',
  'walk.c',
  'watch.c',
  'write.c',
)

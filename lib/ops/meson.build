lib_sources += files(
  'bulk.c',
  'dispose.c',
  'lookup.c',
  'walk.c',
  'write.c',
)

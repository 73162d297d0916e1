lib_sources += files(
  'bulk.c',
  'lookup.c',
  'walk.c',
  'write.c',
)

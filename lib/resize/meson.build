lib_sources += files(
  'migration.c',
  'pending.c',
  'rehash.c',
  'resize.c',
)

lib_sources += files(
  'background.c',
  'compaction.c',
  'migration.c',
  'plan.c',
  'rehash.c',
  'resize.c',
)

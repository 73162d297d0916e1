lib_sources += files(
  'migration.c',
  'pending.c',
  'plan.c',
  'rehash.c',
  'resize.c',
  'room.c',
  'survey.c',
)

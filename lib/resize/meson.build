lib_sources += files(
  'forecast.c',
  'migration.c',
  'pending.c',
  'plan.c',
  'rehash.c',
  'resize.c',
  'room.c',
  'survey.c',
)

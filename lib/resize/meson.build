lib_sources += files(
  'compaction.c',
  'forecast.c',
  'migration.c',
  'pending.c',
  'plan.c',
  'rehash.c',
  'relocate.c',
  'resize.c',
  'room.c',
  'survey.c',
)

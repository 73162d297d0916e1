lib_sources += files(
  'counters.c',
  'profile.c',
  'recent.c',
  'resize_log.c',
  'retiring.c',
  'table.c',
  'tracking.c',
  'troubles.c',
  'write_statistics.c',
)

lib_sources += files(
  'counters.c',
  'profile.c',
  'resize_log.c',
  'table.c',
  'write_statistics.c',
)

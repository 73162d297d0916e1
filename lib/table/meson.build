lib_sources += files(
  'counters.c',
  'pauses.c',
  'profile.c',
  'resize_log.c',
  'write_statistics.c',
)

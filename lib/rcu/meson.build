lib_sources += files(
  'backlog.c',
  'collector.c',
  'grace.c',
  'helper.c',
  'lanes.c',
  'pauses.c',
  'readers.c',
  'retire.c',
  'section.c',
  'stalls.c',
  'thread.c',
  'throttle.c',
)

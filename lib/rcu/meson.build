lib_sources += files(
  'helper.c',
  'process.c',
  'readers.c',
  'retire.c',
  'section.c',
  'thread.c',
)

lib_sources += files(
  'lock.c',
  'misuse.c',
  'pages.c',
  'parking.c',
  'spawn.c',
  'wait.c',
)

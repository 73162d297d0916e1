lib_sources += files(
  'loans.c',
  'lock.c',
  'misuse.c',
  'pages.c',
  'parking.c',
  'spawn.c',
  'wait.c',
)

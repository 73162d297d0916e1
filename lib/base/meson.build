lib_sources += files(
  'misuse.c',
  'pages.c',
  'wait.c',
)

lib_sources += files(
  'environment.c',
  'report.c',
  'report_file.c',
  'reporter.c',
)

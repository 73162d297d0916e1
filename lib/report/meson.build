lib_sources += files(
  'environment.c',
  'process.c',
  'report.c',
  'report_file.c',
  'reporter.c',
  'segments.c',
)

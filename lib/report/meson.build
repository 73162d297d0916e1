lib_sources += files(
  'destination.c',
  'environment.c',
  'process.c',
  'report.c',
  'report_file.c',
  'reporter.c',
  'segments.c',
  'setting.c',
  'spelling.c',
)

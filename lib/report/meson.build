lib_sources += files(
  'environment.c',
  'pattern.c',
  'process.c',
  'report.c',
  'report_file.c',
  'reporter.c',
  'segments.c',
  'setting.c',
  'spelling.c',
  'succession.c',
)

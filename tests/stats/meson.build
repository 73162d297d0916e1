subdir('alone')

test(
  'stats',
  executable(
    'stats',
    'clock.c',
    'diagnosis.c',
    'files.c',
    'fixtures.c',
    'pauses.c',
    'recent.c',
    'reports.c',
    'sampling.c',
    'snapshot.c',
    'stalls.c',
    'statistics.c',
    'tracking.c',
    'waits.c',
    dependencies: [support, tally_dep],
  ),
  timeout: 600,
)

if sanitized
  subdir_done()
endif

test(
  'plain_formats',
  executable(
    'plain_formats',
    'plain_formats.c',
    plain_stats_sources,
    include_directories: [public_includes, stats_includes],
    override_options: ['optimization=0'],
    link_with: libtally.get_static_lib(),
    dependencies: [support, tally_dependencies],
  ),
  suite: 'once',
  timeout: 300,
)

test(
  'settings',
  executable(
    'settings',
    'settings.c',
    include_directories: tally_includes,
    link_with: libtally.get_static_lib(),
    dependencies: [support, tally_dependencies],
  ),
  suite: 'once',
)

programs = {
  'PATIENT': executable('patient', 'patient.c', c_args: test_args, dependencies: [tally_dep, dependency('threads')]),
  'STATIC_PATIENT': executable(
    'static_patient',
    'patient.c',
    c_args: test_args,
    include_directories: public_includes,
    link_with: libtally.get_static_lib(),
  ),
  'DIAGNOSE': examples['diagnose'],
}
readers_env = {'BUILD': meson.current_build_dir(), 'DOCS': meson.project_source_root() / 'docs'}
readers_depends = []
foreach name, program : programs
  readers_env += {name: program.full_path()}
  readers_depends += program
endforeach

python = find_program('python3', required: get_option('tests'))
promtool = find_program('promtool', required: get_option('tests'))
prometheus = find_program('prometheus', required: get_option('tests'))
node_exporter = find_program('prometheus-node-exporter', 'node_exporter', required: get_option('tests'))
go = find_program('go', required: get_option('tests'))
localedef = find_program('localedef', required: get_option('tests'))
can_read = python.found() and localedef.found()
can_read = can_read and (get_option('tests').enabled() or import('fs').exists('/usr/share/i18n/locales/de_DE'))
foreach name, tool : {'PROMTOOL': promtool, 'PROMETHEUS': prometheus, 'NODE_EXPORTER': node_exporter, 'GO': go}
  if tool.found()
    readers_env += {name: tool.full_path()}
  endif
endforeach

foreach class, possible : {
  'Environment': true,
  'Json': jansson.found(),
  'Prometheus': promtool.found(),
  'Monitoring': prometheus.found() and node_exporter.found(),
  'Pprof': have_pprof and go.found(),
}
  if can_read and possible
    test(
      'readers_' + class.to_lower(),
      python,
      args: [files('readers.py'), class],
      env: readers_env,
      depends: readers_depends,
      suite: 'once',
      timeout: 300,
    )
  endif
endforeach

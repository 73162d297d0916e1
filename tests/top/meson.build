if not have_top
  subdir_done()
endif

damage = declare_dependency(sources: files('damage.c'), dependencies: [top_dep, jansson])
if jansson.found() and get_option('b_sanitize') != 'thread'
  test(
    'top_damage',
    executable('random_damage', 'random_damage.c', dependencies: [support, damage]),
    suite: 'top',
    timeout: 600,
  )
  # For tests/table/fuzz.sh.
  if cc.has_link_argument('-fsanitize=fuzzer-no-link')
    executable('fuzz_memory', 'fuzz_memory.c', link_args: '-fsanitize=fuzzer', dependencies: damage, build_by_default: false)
  endif
endif

# A static program and a plugin cannot have a sanitizer, and the core of one that does is enormous.
if sanitized
  subdir_done()
endif

patient = {'c_args': test_args, 'include_directories': public_includes}
static_tally = libtally.get_static_lib()

# meson would link the archive to shared libraries. Where there are no static ones, it may.
wholly_static = ['-static', '-lurcu-bp', '-lurcu-common', '-lm', '-pthread']
wholly_static += (jansson.found() ? ['-ljansson'] : []) + (have_pprof ? ['-lprotobuf-c'] : [])
if cc.has_multi_link_arguments(wholly_static)
  statically = {'link_args': [static_tally.full_path(), '-Wl,--gc-sections'] + wholly_static, 'link_depends': static_tally}
else
  statically = {'link_with': static_tally}
endif

programs = {
  'TOP': tally_top,
  'PATIENT': executable('patient', 'patient.c', kwargs: patient, dependencies: [tally_dep, dependency('threads')]),
  'STATIC_PATIENT': executable('static_patient', 'patient.c', kwargs: patient + statically),
  'PLUGIN': shared_module('plugin', 'patient.c', kwargs: patient, link_with: static_tally),
  'HOST': executable('host', 'host.c', c_args: '-D_GNU_SOURCE', dependencies: cc.find_library('dl')),
}
top_env = {'BUILD': meson.current_build_dir(), 'SOURCE': meson.project_source_root(), 'PYTHONDONTWRITEBYTECODE': '1'}
top_depends = []
foreach name, program : programs
  top_env += {name: program.full_path()}
  top_depends += program
endforeach

gcore = find_program('gcore', required: get_option('tests'))
tmux = find_program('tmux', required: get_option('tests'))
foreach name, possible : {
  'cores': gcore.found(),
  'mistakes': true,
  'processes': true,
  'formats': have_pprof and go.found() and promtool.found(),
  'layout_stamp': true,
  'lifetimes': tmux.found(),
  'screen': tmux.found(),
}
  if possible and python.found() and jansson.found()
    test(
      'top_' + name,
      python,
      args: files(name + '.py'),
      env: readers_env + top_env,
      depends: top_depends,
      suite: ['top', 'once'],
      timeout: 300,
    )
  endif
endforeach

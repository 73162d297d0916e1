# The layers, lowest first. Each uses only those before it: tools/check-layers holds them to that.
lib_sources = []
subdir('base')
subdir('rcu')
subdir('storage')
subdir('table')
subdir('resize')
subdir('ops')
subdir('inspect')
subdir('report')
subdir('api')

layout_stamp = custom_target(
  'layout_stamp',
  output: 'layout_stamp.h',
  depfile: 'layout_stamp.d',
  command: [find_program('../tools/layout-stamp'), meson.project_source_root(), '@OUTPUT@', '@DEPFILE@'],
)

# Tests and benchmarks build variants of the library from these four, with libstats linked whole.
tally_sources = lib_sources + [layout_stamp]
tally_includes = [public_includes, stats_includes, include_directories('.')]
tally_dependencies = stats_dependencies + [
  dependency('threads'),
  dependency('liburcu-bp', version: '>=0.13', include_type: 'system'),
  # Only its header is used, so that hashing a short key is not a call into another library.
  dependency('libxxhash', version: '>=0.8.1', include_type: 'system').partial_dependency(
    compile_args: true,
    includes: true,
  ),
]
option_args = system_args

if get_option('portable_tags')
  option_args += '-DTALLY_PORTABLE_TAGS'
endif
# For glibc, see TALLY_THREAD_LOCAL in <tally/inline/layout.h>.
if cc.get_define('__GLIBC__', prefix: '#include <features.h>') == ''
  option_args += cc.get_supported_arguments('-mtls-dialect=gnu2')
endif
if get_option('assertions')
  option_args += '-DTALLY_ASSERTIONS'
endif

tally_args = option_args + [
  '-DTALLY_IN_LIBRARY',
  '-DTALLY_VERSION_TEXT="@0@"'.format(meson.project_version()),
]

# The helper thread and the thread-exit hook outlive a dlclose(), of this library or of a plugin
# that has the static one inside it.
stay_loaded = ['-Wl,-z,nodelete']
version_script = meson.current_source_dir() / 'tally.map'
libtally = both_libraries(
  'tally',
  tally_sources,
  c_args: tally_args,
  include_directories: tally_includes,
  dependencies: tally_dependencies,
  link_whole: libstats,
  gnu_symbol_visibility: 'hidden',
  link_args: stay_loaded + ['-Wl,--version-script=' + version_script, '-Wl,-Bsymbolic-functions'],
  link_depends: version_script,
  soversion: '2',
  install: true,
)

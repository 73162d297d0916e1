project(
  'tally',
  'c',
  version: '0.3.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'cpp_std=c++17', 'buildtype=release', 'warning_level=3'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  cc.get_supported_arguments(
    '-Wcast-qual',
    '-Wconversion',
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wvla',
    '-Wwrite-strings',
  ),
  language: 'c',
)

public_includes = include_directories('include')
system_args = ['-D_GNU_SOURCE'] + cc.get_supported_arguments('-fno-plt')
subdir('stats')
subdir('lib')

link_statically = get_option('default_library') == 'static'
tally_dep = declare_dependency(
  include_directories: public_includes,
  link_with: link_statically ? libtally.get_static_lib() : libtally.get_shared_lib(),
  link_args: link_statically ? stay_loaded : [],
)
meson.override_dependency('tally', tally_dep)

install_subdir('include/tally', install_dir: get_option('includedir'))
install_data(
  'LICENSE',
  'licenses/LGPL-2.1.txt',
  'licenses/liburcu.txt',
  'licenses/xxhash.txt',
  install_dir: get_option('datadir') / 'licenses/tally',
)
import('pkgconfig').generate(
  libtally,
  description: 'A concurrent hash table that tells you how it is doing',
  libraries_private: stay_loaded,
)
foreach name : ['tally-config.cmake', 'tally-config-version.cmake']
  configure_file(
    input: 'lib' / name + '.in',
    output: name,
    configuration: {
      'version': meson.project_version(),
      'libdir': get_option('prefix') / get_option('libdir'),
      'includedir': get_option('prefix') / get_option('includedir'),
    },
    format: 'cmake@',
    install_dir: get_option('libdir') / 'cmake/tally',
  )
endforeach

if not meson.is_subproject()
  subdir('tools/top')
  subdir('docs/examples')
  subdir('tests')
  if get_option('benchmarks')
    subdir('benchmarks')
  endif
endif

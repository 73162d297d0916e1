project(
  'tally',
  'c',
  version: '0.1.0',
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
subdir('stats')
subdir('lib')

tally_dep = declare_dependency(
  include_directories: public_includes,
  link_with: get_option('default_library') == 'static' ? libtally.get_static_lib() : libtally.get_shared_lib(),
)
meson.override_dependency('tally', tally_dep)

install_subdir('include/tally', install_dir: get_option('includedir'))
import('pkgconfig').generate(
  libtally,
  description: 'A concurrent hash table that tells you how it is doing',
)

if not meson.is_subproject()
  subdir('docs/examples')
  subdir('tests')
  if get_option('benchmarks')
    subdir('benchmarks')
  endif
endif

top_libraries = [
  dependency('libdw', required: get_option('top'), include_type: 'system'),
  dependency('libelf', required: get_option('top'), include_type: 'system'),
  dependency('ncursesw', required: get_option('top'), include_type: 'system'),
]
have_top = true
foreach library : top_libraries
  have_top = have_top and library.found()
endforeach
if not have_top
  subdir_done()
endif

# All but the command line and the screen, for the tests too. It calls functions that the shared
# library hides, so it links the static one.
top_dep = declare_dependency(
  link_with: [
    static_library(
      'top',
      'core.c',
      'followed.c',
      'image.c',
      'listing.c',
      'mappings.c',
      'messages.c',
      'modules.c',
      'monitor.c',
      'outline.c',
      'packed.c',
      'proc.c',
      'process.c',
      'remote.c',
      'replica.c',
      'report.c',
      'row.c',
      'snapshots.c',
      'soundness.c',
      'symbols.c',
      'target.c',
      layout_stamp,
      c_args: tally_args,
      include_directories: tally_includes,
      dependencies: [tally_dependencies, top_libraries],
    ),
    libtally.get_static_lib(),
  ],
  compile_args: tally_args,
  include_directories: [tally_includes, include_directories('.')],
  dependencies: [tally_dependencies, top_libraries],
)

tally_top = executable(
  'tally-top',
  'columns.c',
  'detail.c',
  'header.c',
  'help_page.c',
  'list.c',
  'main.c',
  'options.c',
  'page.c',
  'paint.c',
  'processes_page.c',
  'screen.c',
  c_args: '-DNCURSES_WIDECHAR=1',
  dependencies: top_dep,
  install: true,
)
install_man('tally-top.1')

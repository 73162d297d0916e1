examples = {}
foreach name : ['busy', 'cache', 'diagnose', 'flows', 'group_by', 'hello', 'interner', 'word_count']
  examples += {
    name: executable(
      name,
      name + '.c',
      c_args: '-D_GNU_SOURCE',
      dependencies: [tally_dep, dependency('threads')],
    ),
  }
endforeach

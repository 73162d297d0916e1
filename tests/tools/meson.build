can_check_layers = true
foreach tool : ['bash', 'cc', 'nm', 'python3']
  can_check_layers = can_check_layers and find_program(tool, required: get_option('tests')).found()
endforeach
if can_check_layers
  test('check_layers', find_program('check_layers.sh'), suite: 'once', timeout: 120)
endif

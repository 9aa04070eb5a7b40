kind: task
description: Seven small coding tasks in Python and Node, four of which are bug fixes

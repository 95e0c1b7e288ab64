_target_: memory.Recurrent
width: 16

_target_: orienteering.Scout
width: 32
blocks: 2

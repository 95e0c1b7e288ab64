kind: wandb
project: ${oc.env:WANDB_PROJECT,openlm}
entity: null
name: null
group: null
tags: []
send_own_pictures: false
send_machine: false

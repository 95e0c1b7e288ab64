# Online with a key (WANDB_API_KEY or `wandb login`), else offline. The CSV is written as well.
kind: wandb
project: ${oc.env:WANDB_PROJECT,openlm}
entity: null
name: null # by default the run folder's name
group: null # by default the sweep's
tags: []

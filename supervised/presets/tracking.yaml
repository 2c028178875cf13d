# Find particle tracks among a detector's hits, with a graph network. With no data=FOLDER it learns a 2-D toy.
task: tracking
optim: {name: soap, schedule: linear}

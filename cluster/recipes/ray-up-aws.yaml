# Set the region and the names by which the nodes pull the two images, then:
#   ray get-auth-token --generate > /dev/null
#   ray up cluster/recipes/ray-up-aws.yaml          also hands the token to every node
#   ray dashboard cluster/recipes/ray-up-aws.yaml   forwards the dashboard to this machine, through SSH
#   huddle submit --wait -- train traffic_junction --out s3://BUCKET/runs/first
cluster_name: huddle
auth_mode: token
max_workers: 12

provider:
  type: aws
  region: us-west-2

auth:
  ssh_user: ubuntu

docker:
  image: huddle:cpu
  container_name: huddle
  run_options: [--ulimit nofile=65536:65536]

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # the head keeps its cores for the drivers
    node_config:
      InstanceType: m7i.xlarge
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150, VolumeType: gp3}
  learner:
    min_workers: 1
    max_workers: 2
    resources: {huddle_learner: 1}
    docker:
      worker_image: huddle:cuda
    node_config:
      InstanceType: g5.2xlarge
      BlockDeviceMappings: *disk
  runner:
    min_workers: 1
    max_workers: 10
    resources: {huddle_runner: 1}
    node_config:
      InstanceType: c7i.4xlarge
      BlockDeviceMappings: *disk
      InstanceMarketOptions: {MarketType: spot}  # a lost runner costs only speed

setup_commands: []  # the images hold everything
head_setup_commands:
  - pip install --user boto3  # for the autoscaler
head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379

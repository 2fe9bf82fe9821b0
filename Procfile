release: waybill migrate
web: gunicorn --config python:config.gunicorn
commands: celery --quiet --app config worker --queues commands --hostname commands@%h --concurrency 4
mirror: celery --quiet --app config worker --queues mirror --hostname mirror@%h --concurrency 4
chores: celery --quiet --app config worker --queues chores --hostname chores@%h --concurrency 4
beat: celery --quiet --app config beat

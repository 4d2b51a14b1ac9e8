"""`dualnet bench camera`: `dualnet watch` between a real RTSP server and a real MQTT broker."""

client_ip: peer

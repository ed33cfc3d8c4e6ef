#!/bin/sh
# Makes the project and gates on it. With a project of your own, mount .rigorrun and keep the last line.
set -e
if [ ! -d .rigorrun/shop ]; then
  rigorrun init --id shop --postgres SHOP_DB --smtp 2525 --safety ephemeral --yes
  rigorrun boundary --tenant 1 --threats direct
  rigorrun agent add --black-box http://agent:8000/ --allow-host http://agent:8000
fi
rigorrun gate --listen 0.0.0.0 --listen-host rigorrun --report report.html

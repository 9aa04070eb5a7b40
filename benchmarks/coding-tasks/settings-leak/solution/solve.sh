#!/bin/bash
cp /solution/merge.py settings/
sed -i 's/dict(DEFAULTS)/merge({}, DEFAULTS)/' settings/loader.py
sed -i 's/ and text:/:/' settings/environment.py

#!/bin/bash
cp /solution/path.js /solution/router.js src/

#!/bin/bash
cp /solution/planner.py minibuild/

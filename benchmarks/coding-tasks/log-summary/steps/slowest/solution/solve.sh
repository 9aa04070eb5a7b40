#!/bin/bash
cp /solution/summary.py .

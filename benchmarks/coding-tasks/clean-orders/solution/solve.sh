#!/bin/bash
cp /solution/clean.py .

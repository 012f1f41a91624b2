# GPU tests, the study and the gate, on a self-hosted runner. See docs/regression-gate.md.
name: GPU

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: gpu-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

jobs:
  gate:
    # A fork's code would run on the runner's own machine.
    if: github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
        working-directory: new
    env:
      STUDY: --device cuda --batch 1,64,512,4096 --benchmark_filter=-^pipeline/
      BASE: ${{ github.event.pull_request.base.sha || github.event.before }}
      RESULTS: ${{ github.workspace }}/results
    steps:
      - uses: actions/checkout@v4
        with:
          path: new
          persist-credentials: false

      - name: Check out the base
        id: base
        # A manual run has none, and a branch's first push has one of all zeros.
        if: env.BASE != '' && !startsWith(env.BASE, '0000000000')
        uses: actions/checkout@v4
        with:
          ref: ${{ env.BASE }}
          path: base
          persist-credentials: false

      - name: Test on the GPU
        run: |
          rm -rf "$RESULTS"
          mkdir "$RESULTS"
          # Without a GPU the tests would skip, and pass.
          scripts/run device --device cuda
          scripts/test

      # Both run here and now, since cards and drivers differ by more than the threshold.
      - name: Study the base
        if: steps.base.outcome == 'success'
        working-directory: base
        run: |
          read -ra study <<<"$STUDY"
          # A wrong row in the base must not fail the change that mends it.
          scripts/run "${study[@]}" --out "$RESULTS/base.json" || [[ $? == 1 ]]

      - name: Study the change
        id: study
        run: |
          read -ra study <<<"$STUDY"
          scripts/run "${study[@]}" --out "$RESULTS/new.json"

      - name: Gate
        if: ${{ !cancelled() && hashFiles('results/base.json') != '' && steps.study.outcome != 'skipped' }}
        run: build/gemmscope compare "$RESULTS/base.json" "$RESULTS/new.json" --markdown | tee -a "$GITHUB_STEP_SUMMARY"

      - name: Report
        if: ${{ !cancelled() && steps.study.outcome != 'skipped' }}
        run: |
          build/gemmscope report "$RESULTS"/*.json -o "$RESULTS/report.html"
          build/gemmscope report "$RESULTS/new.json" -o "$RESULTS/report.md"
          cat "$RESULTS/report.md" >>"$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && steps.study.outcome != 'skipped' }}
        with:
          name: gemmscope-results
          path: results

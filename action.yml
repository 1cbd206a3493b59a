name: beacon-sandbox
description: Run real coding agents against Beacon, and check its log. On a pull request, report what the change does

inputs:
  beacon:
    description: A Beacon checkout, a folder with beacon and beacon-otelcol, or a release such as v1.2.2
    required: true
  command:
    description: >-
      `compare` with the merge base, or `run` the suite. By default a pull request is compared if `beacon` is a
      checkout and there is a `collector-build-command`
    default: ""
  collector-build-command:
    description: A shell command that builds the collector at the root of a fresh copy of the checkout
    default: ""
  agent:
    description: The agents to drive, such as claude,codex or all. By default `run` drives claude, and `compare` each agent that reaches the change
    default: ""
  via:
    description: How Beacon collects, such as ci,system or all. By default the scenario or the change decides
    default: ""
  claude-version:
    description: The Claude Code to drive
    default: 2.1.220
  suite:
    description: A folder of scenarios to use instead of the shipped ones
    default: ""
  partition:
    description: This job's share of a `run`, such as 2/4 for the second of four jobs in a matrix
    default: ""
  token:
    description: Lifts the rate limit when `beacon` is a release
    default: ${{ github.token }}
  arguments:
    description: More flags for the command, split at white space
    default: ""

outputs:
  results:
    description: A folder with summary.md, junit.xml and the saved runs
    value: ${{ runner.temp }}/beacon-sandbox/results

runs:
  using: composite
  steps:
    - name: Allow user namespaces
      shell: bash
      run: |
        if [ -e /proc/sys/kernel/apparmor_restrict_unprivileged_userns ]; then
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
        fi
        command -v newuidmap || { sudo apt-get update -qq && sudo apt-get install -qq -y uidmap; }

    - name: Identify this version of the tool
      id: source
      shell: bash
      env:
        AGENTS: ${{ inputs.agent }} ${{ inputs.claude-version }} ${{ inputs.partition }} ${{ github.event_name }}
      run: |
        cd "$GITHUB_ACTION_PATH"
        digest=$(find Cargo.* build.rs src scenarios themes skill -type f -print0 | sort -z | xargs -0 sha256sum | sha256sum)
        wanted=$({ echo "$AGENTS"; cat scenarios/agents/*.yaml; } | sha256sum)
        # A binary needs the libraries of the system that built it.
        system=$(. /etc/os-release && echo "$ID-$VERSION_ID-$RUNNER_ARCH")
        printf 'digest=%s\nagents=%s\n' "$system-${digest:0:16}" "$system-${wanted:0:16}" >> "$GITHUB_OUTPUT"

    - name: Restore the tool
      id: tool
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/beacon-sandbox/bin
        key: beacon-sandbox-${{ steps.source.outputs.digest }}

    - name: Build the tool
      if: steps.tool.outputs.cache-hit != 'true'
      shell: bash
      run: |
        rustup toolchain install 1.95 --profile minimal --no-self-update
        cargo +1.95 install --locked --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/beacon-sandbox"

    - name: Save the tool
      if: steps.tool.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/beacon-sandbox/bin
        key: ${{ steps.tool.outputs.cache-primary-key }}

    - name: Restore the agents
      id: agents
      uses: actions/cache/restore@v5
      with:
        path: |
          ${{ runner.temp }}/beacon-sandbox/cache/*
          !${{ runner.temp }}/beacon-sandbox/cache/builds
          !${{ runner.temp }}/beacon-sandbox/cache/base-runs
          !${{ runner.temp }}/beacon-sandbox/cache/workshops
        key: beacon-sandbox-agents-${{ steps.source.outputs.agents }}

    - name: Find the merge base
      id: base
      shell: bash
      env:
        BEACON: ${{ inputs.beacon }}
        COMMAND: ${{ inputs.command }}
        COLLECTOR_COMMAND: ${{ inputs.collector-build-command }}
        PARTITION: ${{ inputs.partition }}
      run: |
        if [ -n "$PARTITION" ]; then
          if [ "$COMMAND" = compare ]; then echo "::error::partition splits a run, and not a compare"; exit 2; fi
          COMMAND=${COMMAND:-run}
        fi
        if [ -z "$COMMAND" ] && [ -n "$GITHUB_BASE_REF" ] && [ -e "$BEACON/.git" ]; then
          if [ -n "$COLLECTOR_COMMAND" ]; then
            COMMAND=compare
          else
            echo "::notice::Set collector-build-command to compare this pull request with its merge base."
          fi
        fi
        case "$COMMAND" in
          "" | run) exit 0 ;;
          compare) ;;
          *) echo "::error::command must be compare or run"; exit 2 ;;
        esac

        cd "$BEACON"
        unshallow=()
        if [ "$(git rev-parse --is-shallow-repository)" = true ]; then unshallow=(--unshallow); fi
        git fetch --quiet --no-tags "${unshallow[@]}" origin "${GITHUB_BASE_REF:-HEAD}"
        commit=$(git merge-base HEAD FETCH_HEAD)
        echo "commit=$commit" >> "$GITHUB_OUTPUT"

    - name: Run the agents
      shell: bash
      # Through variables, so that an input is never read as shell code.
      env:
        BEACON: ${{ inputs.beacon }}
        MERGE_BASE: ${{ steps.base.outputs.commit }}
        COLLECTOR_COMMAND: ${{ inputs.collector-build-command }}
        AGENT: ${{ inputs.agent }}
        VIA: ${{ inputs.via }}
        CLAUDE_VERSION: ${{ inputs.claude-version }}
        SUITE: ${{ inputs.suite }}
        PARTITION: ${{ inputs.partition }}
        ARGUMENTS: ${{ inputs.arguments }}
        GITHUB_TOKEN: ${{ inputs.token }}
        BEACON_SANDBOX_CACHE: ${{ runner.temp }}/beacon-sandbox/cache
      run: |
        # systemd in a guest needs a cgroup that we own.
        cgroup=$(findmnt -n -t cgroup2 -o TARGET | tail -n 1)/beacon-sandbox
        sudo mkdir -p "$cgroup"
        sudo chown -R "$(id -u):$(id -g)" "$cgroup"
        echo $$ | sudo tee "$cgroup/cgroup.procs" > /dev/null

        results=$RUNNER_TEMP/beacon-sandbox/results
        read -r -d '' -a more <<< "$ARGUMENTS" || :
        if [ -n "$COLLECTOR_COMMAND$MERGE_BASE" ]; then
          # JSON is YAML, and keeps the command as text.
          export XDG_CONFIG_HOME=$RUNNER_TEMP/beacon-sandbox/config
          mkdir -p "$XDG_CONFIG_HOME/beacon-sandbox"
          jq -n '{claude_version: env.CLAUDE_VERSION, collector_build_command: env.COLLECTOR_COMMAND} | del(.[] | select(. == ""))' \
            > "$XDG_CONFIG_HOME/beacon-sandbox/config.yaml"
        fi
        command=(run --strict --beacon="$BEACON" --claude-version="$CLAUDE_VERSION" ${PARTITION:+--partition="$PARTITION"})
        if [ -n "$MERGE_BASE" ]; then
          command=(compare --beacon="git:$MERGE_BASE")
          SUITE=${SUITE:+$(realpath "$SUITE")}
          cd "$BEACON"
        fi
        status=0
        "$RUNNER_TEMP/beacon-sandbox/bin/beacon-sandbox" "${command[@]}" --provider native \
          ${AGENT:+--agent="$AGENT"} ${VIA:+--via="$VIA"} ${SUITE:+--suite="$SUITE"} \
          --out "$results/runs" --markdown "$results/summary.md" --junit "$results/junit.xml" "${more[@]}" || status=$?
        if [ -f "$results/summary.md" ]; then cat "$results/summary.md" >> "$GITHUB_STEP_SUMMARY"; fi
        exit "$status"

    - name: Save the agents, also after a failure
      if: ${{ !cancelled() && steps.agents.outcome == 'success' && steps.agents.outputs.cache-hit != 'true' }}
      uses: actions/cache/save@v5
      with:
        path: |
          ${{ runner.temp }}/beacon-sandbox/cache/*
          !${{ runner.temp }}/beacon-sandbox/cache/builds
          !${{ runner.temp }}/beacon-sandbox/cache/base-runs
          !${{ runner.temp }}/beacon-sandbox/cache/workshops
        key: ${{ steps.agents.outputs.cache-primary-key }}

<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>org.tiletune.Tiletune</id>
  <name>Tiletune</name>
  <summary>Find the fastest correct GPU kernel for each shape</summary>
  <metadata_license>MIT</metadata_license>
  <project_license>MIT</project_license>
  <developer_name>The Tiletune developers</developer_name>
  <description>
    <p>
      Tiletune is a workbench for GPU kernel engineers. It builds HIP kernels for GEMM, attention and the operators
      of plugins, verifies and times them on a workload, and saves the winners as a registry to dispatch from.
    </p>
  </description>
  <launchable type="desktop-id">tiletune.desktop</launchable>
  <provides>
    <binary>tiletune</binary>
  </provides>
  <content_rating type="oars-1.1"/>
</component>
